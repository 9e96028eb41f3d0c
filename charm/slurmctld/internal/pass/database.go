package pass

import (
	"slices"
	"strings"
)

// Database is what slurmdbd has said in this hook.
type Database struct {
	// Address is that of the slurmdbd that was asked, or "" if none was. Err is why it, or its database, did not answer.
	Address  string
	Err      error
	Clusters Registrations
	// Backlog counts the records that slurmctld has yet to deliver. It is 0 if slurmctld did not say.
	Backlog int
	// Local lists the addresses in Clusters that this machine has.
	Local []string
}

// Answers reports whether slurmdbd and its database have been asked, and are up.
func (d Database) Answers() bool { return d.Address != "" && d.Err == nil }

// Registration is a cluster's row in the database.
type Registration struct {
	Name string
	// ID is empty before Slurm 24.11. Controller is the address of the slurmctld that is connected, or "".
	ID, Controller string
}

// Registrations is the clusters of one database.
type Registrations []Registration

// RegistrationFields are those that [ParseRegistrations] reads, as sacctmgr names them.
const RegistrationFields = "Cluster,ID,ControlHost"

// ParseRegistrations reads sacctmgr's rows.
func ParseRegistrations(rows []string) (clusters Registrations) {
	for _, row := range rows {
		fields := strings.Split(row+"||", "|")
		clusters = append(clusters, Registration{Name: fields[0], ID: fields[1], Controller: fields[2]})
	}
	return clusters
}

// Named returns a cluster's row, or the zero value.
func (r Registrations) Named(name string) Registration {
	if at := slices.IndexFunc(r, func(row Registration) bool { return row.Name == name }); at >= 0 {
		return r[at]
	}
	return Registration{}
}
