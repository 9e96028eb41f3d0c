package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIsHost(t *testing.T) {
	for _, text := range []string{"ctl-0.example.com", "192.0.2.1", "2001:db8::1", "::1"} {
		assert.True(t, IsHost(text), text)
	}
	for _, text := range []string{"", "-v", "two words", "ctl0\n", "ctl0,ctl1"} {
		assert.False(t, IsHost(text), text)
	}
}
