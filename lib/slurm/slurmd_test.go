package slurm_test

import (
	"context"
	"errors"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

func probeWith(t *testing.T, out host.Output, err error) (slurm.SlurmdStatus, error) {
	h := host.Host{FS: afero.NewMemMapFs()}
	h.Runner = host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) {
		conf, readErr := h.ReadFile("/run/probe-n1.conf")
		require.NoError(t, readErr)
		assert.Equal(t, "SlurmdPort=7000\nNodeName=probed NodeHostname=head NodeAddr=10.0.0.2\n", string(conf))
		return out, err
	})
	globals := slurmconf.Params{{Key: "SlurmdPort", Value: "7000"}, {Key: "ConstrainCores", Value: "yes"}}
	prober := slurm.Prober{Host: h, Hostname: "head.example.org", Globals: globals, Dir: "/run"}
	return prober.Probe(t.Context(), slurm.Node{Name: "n1", Address: "10.0.0.2"})
}

func answer(node, steps string) host.Output {
	return host.Output{Stdout: []byte("Active Steps             = " + steps + "\nActual CPUs              = 2\nHostname                 = " + node + "\n")}
}

func TestProbeListsTheSteps(t *testing.T) {
	for steps, want := range map[string]slurm.SlurmdStatus{
		"NONE":                            {},
		"7.extern":                        {},
		"7, 7.extern, 8.0, 9.interactive": {BatchJobs: []uint32{7}, OtherSteps: 2},
	} {
		status, err := probeWith(t, answer("n1", steps), nil)
		require.NoError(t, err)
		assert.Equal(t, want, status, steps)
	}
}

func TestOnlyASlurmdThatCannotBeReachedIsSilent(t *testing.T) {
	failing := func(text string) host.Output { return host.Output{Stderr: []byte(text), ExitCode: 1} }
	for name, test := range map[string]struct {
		out    host.Output
		err    error
		silent bool
	}{
		"the machine is off":       {out: failing("slurm_load_slurmd_status: No route to host"), silent: true},
		"slurmd is frozen":         {err: context.DeadlineExceeded, silent: true},
		"another node answers":     {out: answer("n2", "NONE"), silent: true},
		"the keys differ":          {out: failing("slurm_load_slurmd_status: Protocol authentication error")},
		"the request is unsigned":  {out: failing("scontrol: error: failed to connect to any sack sockets\nslurm_load_slurmd_status: Connection refused")},
		"the steps are unreadable": {out: answer("n1", "StepId=7.batch")},
		"scontrol does not run":    {err: errors.New("no memory")},
	} {
		_, err := probeWith(t, test.out, test.err)
		require.Error(t, err, name)
		assert.Equal(t, test.silent, errors.Is(err, slurm.ErrSlurmdSilent), name)
	}
}
