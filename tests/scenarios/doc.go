// Package scenarios holds the named tests of whole simulated clusters, and the counts of work at a
// thousand nodes.
package scenarios
