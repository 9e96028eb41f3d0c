package hold

import "github.com/muster-hpc/muster/lib/juju"

// KeepAsController is [PromiseAsController].
// TEMPORARY
func KeepAsController(unit *juju.Unit) error { return PromiseAsController(unit) }
