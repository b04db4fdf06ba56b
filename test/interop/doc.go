// Package interop runs test suites that others wrote, straight at a server and then through the gateway, and
// wants the same results. `make test` installs their programs.
package interop
