package juju_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/juju"
)

func TestStatusesShowTheFirstOfTheGravestKind(t *testing.T) {
	var statuses juju.Statuses
	assert.Zero(t, statuses.Gravest())

	for _, graver := range []juju.Status{juju.Active("a"), juju.Waiting("w"), juju.Maintenance("m"), juju.Blocked("b")} {
		statuses.Add(graver, juju.Status{Kind: graver.Kind, Message: "later"}, juju.Active("later"))
		assert.Equal(t, graver, statuses.Gravest())
	}
}

func TestStatusesSkipNothingAndCountRepeatsOnce(t *testing.T) {
	var statuses juju.Statuses
	statuses.Add(juju.Status{})
	statuses.AddError(nil, juju.Status{})
	assert.Zero(t, statuses.Len())

	statuses.Add(juju.Waiting("no key"), juju.Blocked("no key"))
	statuses.AddError(juju.Waiting("no key"))
	assert.Equal(t, 2, statuses.Len())
}

func TestStatusesTakeJoinedErrorsOneByOne(t *testing.T) {
	full := errors.New("disk full")
	wrapped := fmt.Errorf("cannot start: %w", juju.Waiting("no key"))
	oneMessage := fmt.Errorf("%w, and %w", full, errors.ErrUnsupported)
	var statuses juju.Statuses

	statuses.AddError(errors.Join(wrapped, errors.Join(full, oneMessage)))

	var shown []juju.Status
	var causes []error
	for status, cause := range statuses.All() {
		shown = append(shown, status)
		causes = append(causes, cause)
	}
	assert.Equal(t, []juju.Status{
		juju.Waiting("no key"), juju.Blocked("disk full"), juju.Blocked("disk full, and unsupported operation"),
	}, shown)
	assert.Equal(t, []error{wrapped, full, oneMessage}, causes)
}

func ExampleStatuses() {
	var statuses juju.Statuses
	statuses.Add(juju.Active("serving"))
	statuses.Add(juju.Waiting("waiting for a certificate"))
	statuses.AddError(errors.New("cannot write /etc/motd: disk full"))

	fmt.Println(statuses.Gravest().String())
	// Output: blocked: cannot write /etc/motd: disk full
}
