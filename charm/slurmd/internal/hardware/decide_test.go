package hardware

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReserve(t *testing.T) {
	for memory, want := range map[int64]int64{1: 0, 900: 450, 2048: 1024, 16000: 1024, 1 << 20: 31457} {
		assert.Equal(t, want, reserve(memory), memory)
	}
}

func TestSteadyMemory(t *testing.T) {
	for detected, want := range map[int64]int64{16000: 15920, 15920: 15920, 16200: 15920, 15919: 15840, 32000: 31840} {
		assert.Equal(t, want, steadyMemory(detected, 15920), detected)
	}
}

func TestWhatCountsAsLostHardware(t *testing.T) {
	files := []string{"/dev/nvidia0", "/dev/nvidia1"}
	earlier := Inventory{Parameters: "CPUs=4 Gres=gpu:a100:2 RealMemory=16000", GPUFiles: files}
	for line, want := range map[string]string{
		"CPUs=8 Gres=gpu:a100:4 RealMemory=32000": "",
		"CPUs=4 Gres=gpu:a100:2 RealMemory=15800": "",
		"CPUs=4 Gres=gpu:a100:2 RealMemory=15680": "320 of 16000 MiB of memory",
		"CPUs=3 Gres=gpu:a100:1 RealMemory=16000": "1 of 4 CPUs and 1 of 2 GPUs",
		"CPUs=4 RealMemory=16000":                 "2 of 2 GPUs",
	} {
		assert.Equal(t, want, Inventory{Parameters: line, GPUFiles: files}.lacks(earlier, 15920), line)
	}
}

const plainMachine = "CPUs=4 RealMemory=16000"

func TestWhatANodeIsDefinedFrom(t *testing.T) {
	plain := Inventory{Parameters: plainMachine}
	oneGPU := Inventory{Parameters: plainMachine, GPUFiles: []string{"/dev/nvidia0"}}
	larger := Inventory{Parameters: "CPUs=8 RealMemory=16000"}
	for name, c := range map[string]struct {
		found      Inventory
		accepted   Accepted
		key, value string
		lost       string
	}{
		"memory has some slack":           {plain, Accepted{}, "RealMemory", "15920", ""},
		"a container's limit":             {Inventory{Parameters: plainMachine, MemoryLimit: 2000}, Accepted{}, "RealMemory", "1990", ""},
		"node-config":                     {plain, Accepted{NodeConfig: "Weight=2"}, "Weight", "2", ""},
		"an override beats node-config":   {plain, Accepted{NodeConfig: "Weight=2", Overrides: "Weight=3"}, "Weight", "3", ""},
		"a device file":                   {oneGPU, Accepted{DefinesGPUFiles: true}, "Gres", "gpu:1", ""},
		"a device file, unasked":          {oneGPU, Accepted{}, "Gres", "", ""},
		"a new node takes what it finds":  {plain, Accepted{Hardware: larger}, "CPUs", "4", ""},
		"a configured node keeps its own": {plain, Accepted{Configured: true, Hardware: larger, RealMemory: 15920}, "CPUs", "8", "4 of 8 CPUs"},
		"its GPUs are not on record":      {plain, Accepted{Configured: true, HadGPUs: true}, "CPUs", "", "all its GPUs"},
		"node-configured accepts a loss":  {plain, Accepted{Hardware: larger, HadGPUs: true}.Configure(), "CPUs", "4", ""},
	} {
		defined, _, err := define(c.found, c.accepted)
		assert.NoError(t, err, name)
		assert.Equal(t, c.value, defined.Params.Get(c.key), name)
		assert.Equal(t, c.lost, defined.Lost, name)
	}
}

func TestWhichOptionsAreRefused(t *testing.T) {
	found := Inventory{Parameters: plainMachine}
	tooLarge := Accepted{Overrides: "RealMemory=20000"}
	assert.NoError(t, checkOptions(found, Accepted{}, Accepted{NodeConfig: "Weight=2"}, ""))
	assert.EqualError(t, checkOptions(found, Accepted{}, Accepted{}, "/dev/fpga0"), "gres-config: this machine has no /dev/fpga0")
	assert.EqualError(t, checkOptions(found, Accepted{}, Accepted{NodeConfig: "RealMemory=20000"}, ""),
		"node-config: Low RealMemory: it is set to 20000 and the machine has 16000")
	assert.NoError(t, checkOptions(found, tooLarge, Accepted{Overrides: tooLarge.Overrides, NodeConfig: "Weight=2"}, ""), "the excess is not the option's doing")
}
