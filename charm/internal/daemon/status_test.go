package daemon

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/juju"
)

func TestWhichStatusesGetATimer(t *testing.T) {
	for name, c := range map[string]struct {
		cause error
		want  bool
	}{
		"a failure":                   {errors.New("disk full"), true},
		"waiting":                     {juju.Waiting("soon"), true},
		"maintenance":                 {juju.Maintenance("busy"), true},
		"blocked":                     {juju.Blocked("fix it"), false},
		"blocked, and published":      {Published(juju.Blocked("fix it")), false},
		"blocked, and watched":        {Watch(juju.Blocked("fix it")), true},
		"waiting, and woken by other": {NeedsNoTimer(juju.Waiting("soon")), false},
	} {
		assert.Equal(t, c.want, needsTimer(juju.StatusOf(c.cause), c.cause), name)
	}
	assert.False(t, needsTimer(juju.Active("ready"), nil))
	assert.True(t, needsTimer(Leaving(), nil))
}

func TestOnlyAProblemThatTheControllerCannotSeeIsReported(t *testing.T) {
	var statuses juju.Statuses
	statuses.AddError(juju.Waiting("soon"), Published(juju.Blocked("unhealthy")))
	assert.Empty(t, FirstProblem(&statuses))
	statuses.Add(juju.Blocked("first"), juju.Blocked("second"))
	assert.Equal(t, "first", FirstProblem(&statuses))
}
