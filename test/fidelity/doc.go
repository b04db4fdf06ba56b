// Package fidelity defines what the proxy must do, as a table of raw exchanges.
//
// An exchange is a list of steps that a scripted caller and a scripted upstream take in order, on plain TCP
// sockets, with the built gateway between them. The table knows nothing of how the proxy is written: to hold
// another implementation to it, add that one to implementations.
package fidelity
