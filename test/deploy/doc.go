// Package deploy checks the files in the project's deploy folder, as far as can be done without what they deploy to.
package deploy
