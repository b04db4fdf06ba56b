// Package bench measures the built binary on real sockets, beside real servers. Its benchmarks print their figures
// and mark a missed target, and fail only if a run could not be made. They need a machine that is otherwise idle.
package bench
