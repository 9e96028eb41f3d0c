package export

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSiteFilesLoseSlurmsPasswordsAndKeepTheirScripts(t *testing.T) {
	const script = "prolog.sh: |\n  pass=$((pass + 1))\n"
	got := withoutPasswords("site-files", "acct_gather.conf: |\n  ProfileInfluxDBUser=slurm\n  ProfileInfluxDBPass=hunter2\n"+script)
	assert.Equal(t, "acct_gather.conf: |\n  ProfileInfluxDBUser=slurm\n  \n"+script, got)
}
