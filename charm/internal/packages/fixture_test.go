package packages

import (
	"testing"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
)

func TestStoredFormat(t *testing.T) {
	machinetest.CheckStored(t, Slurmd.file(), record{Source: "ppa:a/b", Packages: []string{"slurmd"}, Program: "9 bytes at 1", Slurm: "24.11.5"})
}
