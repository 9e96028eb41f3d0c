// Package jujutest runs charms against a simulated Juju, with no controller, root or real time.
//
// It stands where the unit agent and the machine would: below [juju.Tools] and host.Host. So a test
// covers the charm, the library and the arguments of every hook tool.
//
// [Run] takes one unit from a [State] through one [Event]. A [Model] runs many units, with Juju's
// order of hooks, its commits and retries, its caches and its machine lock. Its clock moves only when
// the test says so, and a hook that sleeps on it lets the rest of the model run.
//
// Faults are part of the model: [Unit.KillAt], [Machine.PowerOff], [Model.ForceRemoveMachine],
// [Model.FailGoalState], [Relation.SetData] and [Model.BeforeOperation]. [Options.Seed] shuffles what
// Juju leaves to chance, repeatably.
//
// # Limits
//
// A charm must call its host and its tools from one goroutine, and wait only through the host's
// clock; a context's deadline runs in real time. A power cut loses no write that was made. Relations
// across models and Kubernetes are not simulated. [Juju4] and [Juju3] are each checked
// against a real agent.
package jujutest
