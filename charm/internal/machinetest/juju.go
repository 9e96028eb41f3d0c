package machinetest

import (
	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// Attach makes a machine of a simulated model an Ubuntu one.
func Attach(machine *jujutest.Machine) *Machine {
	m := New(machine.FS(), "host"+machine.ID())
	machine.Intercept(m.Runner)
	machine.OnBoot(m.Boot)
	machine.OnPowerOff(m.PowerOff)
	return m
}

// ReadFile returns a file's content, or "" if there is none.
func (m *Machine) ReadFile(name string) string {
	data, _ := afero.ReadFile(m.FS, name)
	return string(data)
}
