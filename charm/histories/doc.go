// Package histories plays random changes, jobs and faults against the real charms on a simulated
// cluster. The promises must hold after every step. Then the faults stop, and the cluster must come to
// rest as the model describes it, with every job run that could run.
//
// A history follows from its number alone:
//
//	go test ./charm/histories -histories 5000    # numbers 1 to 5000
//	go test ./charm/histories -v -replay 1234    # one, cut down to the steps that matter if it fails
package histories
