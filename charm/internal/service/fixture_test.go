package service

import (
	"testing"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
)

func TestStoredFormat(t *testing.T) {
	machinetest.CheckStored(t, Service{Name: "slurmd"}.record(), applied{DropIn: "0a", Restart: "0b", Reload: "0c"})
}
