package scalar

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
)

// DefaultClusterName stands in for an empty cluster-name option.
const DefaultClusterName = "muster"

var (
	clusterName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,39}$`)
	plainName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)
	unitName    = regexp.MustCompile(`^[a-z][a-z0-9-]{0,200}/[0-9]{1,10}$`)
)

// ClusterName reads the cluster-name option. Like Slurm, it lowers the letter case.
func ClusterName(text string) (string, error) {
	name := strings.ToLower(typed.Trim(text))
	if name == "" {
		return DefaultClusterName, nil
	}
	if !clusterName.MatchString(name) {
		return "", fmt.Errorf("cluster-name: %s must be up to 40 letters, digits, - and _, starting with a letter or digit", Quote(text))
	}
	if IsReserved(name) {
		return "", fmt.Errorf("cluster-name: %s is reserved by Slurm", Quote(name))
	}
	return name, nil
}

// CheckPartitionName refuses what cannot name a partition, and so a slurmd application.
func CheckPartitionName(name string) error { return checkName(name, 64) }

// CheckNodeName refuses what cannot name a node.
func CheckNodeName(name string) error { return checkName(name, 255) }

func checkName(name string, longest int) error {
	if len(name) > longest || !plainName.MatchString(name) {
		return fmt.Errorf("%s must be up to %d letters, digits, -, _ and dots, starting with a letter or digit", Quote(name), longest)
	}
	if IsReserved(name) {
		return fmt.Errorf("%s is reserved by Slurm", Quote(name))
	}
	return nil
}

// IsReserved reports whether Slurm gives a name a meaning of its own.
func IsReserved(name string) bool {
	return strings.EqualFold(name, "default") || strings.EqualFold(name, "all")
}
