package decide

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
