package mysqlclient

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/interfaces/internal/bagtest"
)

func TestFormats(t *testing.T) {
	bagtest.Check(t, "request", NewRequest("db"))
	bagtest.Check(t, "offer", Offer{Endpoints: "db:3306", UserSecretID: "secret:abc", Credentials: Credentials{Username: "u", Password: "p"}})
}

func TestPrimary(t *testing.T) {
	for endpoints, want := range map[string]Endpoint{
		"10.0.0.1:3306,10.0.0.2:3307": {Host: "10.0.0.1", Port: 3306},
		"db.example:6446 , other:1":   {Host: "db.example", Port: 6446},
		"[fd00::1]:3306":              {Host: "fd00::1", Port: 3306},
		"file:///run/mysql.sock":      {Socket: "/run/mysql.sock"},
	} {
		got, err := Offer{Endpoints: endpoints}.Primary()
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, endpoints := range []string{"", "db", "db:0", "db:65536", "db:x", ":3306", "a b:1", "db:1\nx", "file://", "file:///a\nb"} {
		_, err := Offer{Endpoints: endpoints}.Primary()
		assert.ErrorContains(t, err, "neither host:port nor file:///socket", endpoints)
	}
}
