package lab

import (
	"cmp"
	"fmt"
	"os"
	"slices"
)

// Platform is the Juju and the Slurm that a lab runs.
type Platform struct {
	Juju  JujuRelease  `json:"juju"`
	Slurm SlurmRelease `json:"slurm"`
	// Debs is set if Slurm is [Folder].
	Debs Debs `json:"debs,omitzero"`
}

// JujuRelease is a value of MUSTER_LAB_JUJU.
type JujuRelease string

// The lab's releases of Juju.
const (
	Juju4 JujuRelease = "4"
	Juju3 JujuRelease = "3.6"
)

// SlurmRelease is a value of MUSTER_LAB_SLURM.
type SlurmRelease string

const (
	// Stable is the Slurm of Debian 13.
	Stable SlurmRelease = "stable"
	// Next is the Slurm of Debian's testing suite.
	Next SlurmRelease = "next"
	// Mixed is [Next] on a [Head] machine, and [Stable] on the rest.
	Mixed SlurmRelease = "mixed"
	// Folder is the Slurm in [Platform.Debs]. The variable then holds the folder's path.
	Folder SlurmRelease = "folder"
)

// ChosenPlatform returns the platform that MUSTER_LAB_JUJU and MUSTER_LAB_SLURM name.
func ChosenPlatform() (Platform, error) {
	juju, err := choose("MUSTER_LAB_JUJU", Juju4, Juju3)
	if err != nil {
		return Platform{}, err
	}
	slurm, err := choose("MUSTER_LAB_SLURM", Stable, Next, Mixed)
	if err == nil {
		return Platform{Juju: juju, Slurm: slurm}, nil
	}
	dir, found := findFolder(os.Getenv("MUSTER_LAB_SLURM"))
	if !found {
		return Platform{}, fmt.Errorf("%w, or a folder of Slurm's .deb files", err)
	}
	debs, err := readDebs(dir)
	return Platform{Juju: juju, Slurm: Folder, Debs: debs}, err
}

// choose returns the variable's value, or the first of the choices.
func choose[T ~string](variable string, choices ...T) (T, error) {
	chosen := cmp.Or(T(os.Getenv(variable)), choices[0])
	if !slices.Contains(choices, chosen) {
		return "", fmt.Errorf("cannot use %s=%s: the choices are %q", variable, chosen, choices)
	}
	return chosen, nil
}

// Trait sets a machine apart from a plain container with one IPv4 address.
type Trait string

const (
	// VM is a virtual machine, with a kernel, cgroups and 2 GiB of memory of its own. Its processors are emulated.
	VM Trait = "vm"
	// DualStack gives a container an IPv6 address too, and a second interface on [Fabric].
	DualStack Trait = "dual-stack"
	// Head marks a machine for slurmctld or slurmdbd, which Slurm wants no older than the nodes.
	Head Trait = "head"
)

func (m *Machine) is(trait Trait) bool { return slices.Contains(m.Traits, trait) }
