package accounts

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/host"
)

// directory answers each command line that it has. Any other takes its whole timeout.
type directory struct {
	answers map[string]string
	now     time.Time
}

func (d *directory) Now() time.Time { return d.now }

func (d *directory) Sleep(context.Context, time.Duration) error { return nil }

func (d *directory) Run(_ context.Context, cmd host.Command) (host.Output, error) {
	answer, isQuick := d.answers[strings.Join(cmd.Args, " ")]
	if !isQuick {
		d.now = d.now.Add(cmd.Timeout)
		return host.Output{}, context.DeadlineExceeded
	}
	return host.Output{Stdout: []byte(answer), ExitCode: notFoundCode}, nil
}

func TestMembersOfAGroup(t *testing.T) {
	const (
		listsAlice = "g:x:100:alice\n"
		bobsLine   = "bob:x:2:100::/home/bob:/bin/sh\n"
		carolsLine = "carol:x:3:999::/home/carol:/bin/sh\n"
	)
	for name, test := range map[string]struct {
		answers map[string]string
		want    string
	}{
		"those whose primary group it is count":      {map[string]string{"group g": listsAlice, "passwd": bobsLine + carolsLine}, "[alice bob] <nil>"},
		"former members are asked for by name":       {map[string]string{"group g": listsAlice, "passwd": "", "passwd bob carol": bobsLine + carolsLine}, "[alice bob] <nil>"},
		"former members stay if they cannot be":      {map[string]string{"group g": listsAlice}, "[alice bob carol] <nil>"},
		"the directory may spell the name otherwise": {map[string]string{"group g": "G:x:100:alice\n", "passwd": bobsLine + carolsLine}, "[alice bob] <nil>"},
		"a group that is missing is unknown":         {map[string]string{"group g": ""}, "[] the controller's machine does not know it"},
		"so is one that takes too long":              {nil, "[] the directory did not answer within 3s"},
	} {
		d := &directory{answers: test.answers}
		lookups := lookUpGroups(t.Context(), host.Host{Runner: d, Clock: d}, []string{"g"}, map[string][]string{"g": {"alice", "bob", "carol"}})
		assert.Equal(t, test.want, fmt.Sprint(lookups.Members["g"].Get()), name)
	}
}

func TestDirectoryThatHangsCostsAPassOneTimeout(t *testing.T) {
	d := &directory{}
	lookups := lookUpGroups(t.Context(), host.Host{Runner: d, Clock: d}, strings.Fields(strings.Repeat("g ", 500)), nil)
	assert.Equal(t, lookupTimeout, d.now.Sub(time.Time{}))
	assert.Len(t, lookups.Unread, 500-groupsPerLookup)
}
