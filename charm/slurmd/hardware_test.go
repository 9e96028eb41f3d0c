package slurmd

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
