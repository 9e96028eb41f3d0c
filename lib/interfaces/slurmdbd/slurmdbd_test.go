package slurmdbd

import (
	"testing"

	"github.com/muster-hpc/muster/lib/interfaces/internal/bagtest"
)

func TestFormat(t *testing.T) { bagtest.Check(t, "daemon", Daemon{Hostname: "10.0.0.3"}) }
