// Package juju is for writing Juju machine charms as reconcilers.
//
// A charm is one function, [Charm.Reconcile]. It looks at the [Unit], makes the machine match, and
// returns a status. Every hook runs it, and so does a timer if [Result.RequeueAfter] asks for one.
// It is not told which hook is running, so no order of hooks can take it by surprise.
//
//	func main() { juju.Main(juju.ReconcileFunc(reconcile)) }
//
// # Writes
//
// Changes to relation data, unit state, ports and secrets are buffered. They reach Juju only if
// the pass succeeds, and only where they differ from what Juju has. Reads see the buffered changes.
//
// # Typed data
//
// Config, action parameters and results, databags, secret content and unit state are all structs
// whose fields carry the tag `juju:"key"`. See [Bag] for the encoding.
//
// # Testing and packing
//
// Package jujutest runs a charm against a simulated Juju, and package pack makes the archive that
// `juju deploy` takes.
package juju
