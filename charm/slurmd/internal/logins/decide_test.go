package logins

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAdminGroups(t *testing.T) {
	for text, want := range map[string][]string{
		"":                                {},
		"\ufeffwheel, hpc.admins\r\nops":  {"wheel", "hpc.admins", "ops"},
		"# on call\nops@example.org # us": {"ops@example.org"},
	} {
		got, err := ParseGroups(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for text, complaint := range map[string]string{"a]b": "must be letters", "-a": "must be letters", strings.Repeat("g ", 65): "limit of 64"} {
		_, err := ParseGroups(text)
		assert.ErrorContains(t, err, complaint, text)
	}
}

func TestStacksAreAddedOnceAndCanBeTakenOut(t *testing.T) {
	const site = "@include common-account\n@include common-session\nsession optional pam_motd.so\n"
	guarded := withStacks(site)
	assert.Equal(t, "account substack muster-account\n@include common-account\n@include muster-session\nsession optional pam_motd.so\n", guarded)
	assert.Equal(t, guarded, withStacks(guarded))
	assert.Equal(t, site, withoutStacks(guarded))
}

func TestAdminsAreLetInBeforeSlurmIsAsked(t *testing.T) {
	assert.Regexp(t, `(?s)uid eq 0\n.*user = ubuntu\n.*user ingroup ops\naccount required pam_slurm_adopt.so nodename=n1\n$`, accountRules("n1", []string{"ops"}))
}

func TestSessionsKeepTheirLinesWithoutSystemd(t *testing.T) {
	assert.Equal(t, header+"session optional pam_permit.so\nsession required pam_unix.so\n",
		sessionRules("session optional pam_systemd.so debug\nsession required pam_unix.so\n"))
}
