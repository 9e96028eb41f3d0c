// Package mutants checks the tests themselves. Each mutant takes one safety rule out of the product,
// and a test must then fail. Run it with `make test-mutants`.
package mutants
