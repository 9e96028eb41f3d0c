package slurmdbd

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
	"github.com/muster-hpc/muster/lib/juju"
)

// source is a value of the option database: one of the constants, or a site's server as HOST:PORT.
type source string

const (
	// fromRelation is empty, as is the source in every record from before the option.
	fromRelation source = ""
	fromLocal    source = "local"
)

var hostName = regexp.MustCompile(`^\w[\w.-]{0,252}$`)

// parseSource reads the option database. Each server has one spelling in the result.
func parseSource(option string) (source, error) {
	text := strings.ToLower(typed.Trim(option))
	switch {
	case text == "", text == "relation":
		return fromRelation, nil
	case text == string(fromLocal):
		return fromLocal, nil
	case strings.Contains(text, "@"):
		// The text may have a password, so it is not quoted.
		return "", juju.Blocked("database: give only HOST:PORT; the user and the password go in the secret that database-credentials names")
	}
	if address, err := netip.ParseAddrPort(text); err == nil && address.Port() != 0 && address.Addr().Zone() == "" {
		return source(address.String()), nil
	}
	host, digits, _ := strings.Cut(text, ":")
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || port == 0 || !hostName.MatchString(host) {
		return "", juju.Blocked("database: %.60q must be relation, local or HOST:PORT, such as db.example.org:3306 or [fd00::5]:3306", text)
	}
	// For the name localhost, MySQL's library ignores the port and opens the default socket.
	if host == "localhost" {
		host = "127.0.0.1"
	}
	return source(host + ":" + strconv.FormatUint(port, 10)), nil
}

func (s source) isServer() bool { return s != fromRelation && s != fromLocal }

// endpoint returns the address of a server.
func (s source) endpoint() mysqlclient.Endpoint {
	host, digits, _ := net.SplitHostPort(string(s))
	port, _ := strconv.Atoi(digits)
	return mysqlclient.Endpoint{Host: host, Port: port}
}

// location identifies one database.
type location struct {
	source source
	// unit is the one whose machine has a local database.
	unit string
	name string
}

func (r record) location() location {
	return location{source: r.Source, unit: r.LocalUnit, name: r.Name}
}

// String names the database in a status.
func (l location) String() string {
	name := cmp.Or(l.name, defaultName)
	switch l.source {
	case fromRelation:
		return "the related database " + name
	case fromLocal:
		return "the local database " + name
	}
	return name + " at " + string(l.source)
}
