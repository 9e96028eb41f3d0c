// Package scenarios holds the named tests of whole simulated clusters, and the benchmarks that count the controller's
// work at a thousand nodes. They need no lab.
package scenarios
