package pass

import "github.com/muster-hpc/muster/lib/interfaces/slurmd"

// WriteHosts lists the submit hosts in the machine's /etc/hosts.
type WriteHosts struct {
	Why
	Hosts []slurmd.SubmitHost
}
