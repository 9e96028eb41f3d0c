package confpolicy

import (
	"slices"
	"strings"
)

// minimalKeys are the keys that [Minimal] sets.
var minimalKeys = []string{"ClusterName", "SlurmctldHost", "AuthType", "CredType"}

// Minimal returns the least slurm.conf that Slurm's commands accept, followed by lines. controller is the value of SlurmctldHost.
func Minimal(cluster, controller string, lines ...string) string {
	// The default AuthType and CredType need the MUNGE plugins, which a site's own build may lack.
	required := []string{"ClusterName=" + cluster, "SlurmctldHost=" + controller, "AuthType=auth/slurm", "CredType=cred/slurm"}
	return strings.Join(slices.Concat(required, lines), "\n") + "\n"
}

// Local is [Minimal] for a command that does not contact slurmctld.
func Local(lines ...string) string { return Minimal("local", "localhost", lines...) }
