// Package scenarios holds the tests of whole simulated clusters: named scenarios, generated histories,
// and the counts of work at a thousand nodes.
package scenarios
