// Package routes matches requests to routes with an immutable [Table].
//
// Precedence never depends on the order of the file: host (exact, longest wildcard, none), then exact path,
// regex, longest prefix, methods, and the number of headers. The cost of a match depends on the request, not
// on how many routes there are.
package routes
