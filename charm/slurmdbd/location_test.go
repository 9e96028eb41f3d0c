package slurmdbd

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

func TestEachSourceHasOneSpelling(t *testing.T) {
	for text, want := range map[string]source{
		"": fromRelation, "Relation\n": fromRelation, "\ufeffLOCAL\r\n": fromLocal,
		"DB.example.org:03306": "db.example.org:3306", "10.0.0.5:3306": "10.0.0.5:3306",
		"[FD00:0::5]:3306": "[fd00::5]:3306", "localhost:3307": "127.0.0.1:3307",
	} {
		got, err := parseSource(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
	}
	assert.Equal(t, mysqlclient.Endpoint{Host: "fd00::5", Port: 3306}, source("[fd00::5]:3306").endpoint())
}

func TestAMalformedSourceIsRefused(t *testing.T) {
	for _, text := range []string{
		"locl", "db.example.org", "db:", ":3306", "db:0", "db:65536", "db:+1", "fd00::5:3306", "[fd00::5]", "[fe80::1%eth0]:3306",
		"a:1,b:2", "db:3306/slurm", "mysql://db:3306", "db\nSlurmUser=root:3306", "-h:3306", strings.Repeat("a", 254) + ":3306",
	} {
		_, err := parseSource(text)
		assert.ErrorContains(t, err, "must be relation, local or HOST:PORT", text)
	}
}

func TestAUnitWithoutADatabaseSaysHowToGetOne(t *testing.T) {
	s := newSiteWithoutDatabase(t)
	s.RemoveRelation("dbd", "db")
	s.Advance(time.Minute)
	assert.Equal(t, "blocked: needs a database: run `juju config dbd database=local`, or `juju integrate dbd:database mysql`", s.status())
}

func TestWithoutPeersTheRelationStaysInForce(t *testing.T) {
	s := newSiteOf(t, withoutPeers(t))
	s.createDatabase()
	s.SetConfig("dbd", jujutest.Values{"database": "local"})
	s.Advance(time.Minute)
	assert.Contains(t, s.status(), "blocked: database: it must be relation")
	assert.Contains(t, s.machine.ReadFile(confPath), "StorageHost=10.1.1.1\n")
}

func TestOnlyTableOptionsLoseAnUnknownCollation(t *testing.T) {
	const options = ") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"
	const collation = " COLLATE=utf8mb4_0900_ai_ci"
	// The record's text begins just where the reader's buffer ends.
	record := strings.Repeat("x", 4096) + options + collation + "');\n"
	filtered := withoutCollations(strings.NewReader(options+collation+";\n"+record+options+collation), defaultCollations[:1])
	got, err := io.ReadAll(iotest.OneByteReader(filtered))
	require.NoError(t, err)
	assert.Equal(t, options+";\n"+record+options, string(got))

	_, err = io.ReadAll(withoutCollations(iotest.ErrReader(io.ErrUnexpectedEOF), defaultCollations))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF, "a dump that is cut short must not pass for a whole one")
}
