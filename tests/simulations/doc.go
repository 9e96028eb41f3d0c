// Package simulations plays random changes, jobs and faults against the real charms on a simulated
// cluster. The promises must hold after every step. Then the faults stop, and the cluster must come to
// rest as the model describes it, with every job run that could run.
//
// A simulation follows from its number alone:
//
//	go test ./tests/simulations -simulations 5000  # numbers 1 to 5000
//	go test ./tests/simulations -v -replay 1234    # one, cut down to the steps that matter if it fails
package simulations
