// Package slurmdbd is what an accounting daemon publishes on the slurmdbd interface. The
// controller's half is in package slurmctld.
//
// The layout is that of Canonical's Slurm charms, in which each value is JSON by itself.
package slurmdbd

// Daemon is the application databag of the accounting daemon.
type Daemon struct {
	// Hostname is where slurmdbd listens, and is empty until it does. Muster gives an IP address.
	Hostname string `juju:"hostname,json"`
	// BackupHostname is where a second slurmdbd listens while the first is down. Only Muster's charm gives it.
	BackupHostname string `juju:"backup_hostname,json,omitempty"`
	// Restored changes each time that the database has been replaced with a backup or another database, once slurmdbd serves it.
	// slurmctld must then load its accounts again. It is empty before the first time. Only Muster's charm gives it.
	Restored string `juju:"muster_restored,json,omitempty"`
}
