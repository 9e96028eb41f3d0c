// Package mysqlclient is the relation data of the mysql_client interface, by which an application
// asks a MySQL or MariaDB charm for a database. Both sides use their application databag.
package mysqlclient

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
)

// Request is the databag of the application that needs a database.
type Request struct {
	Database string `juju:"database"`
	// RequestedSecrets names the fields that the provider should put in a secret.
	RequestedSecrets []string `juju:"requested-secrets"`
}

// NewRequest asks for a database, with its credentials in a secret.
func NewRequest(database string) Request {
	return Request{Database: database, RequestedSecrets: []string{"username", "password"}}
}

// Offer is the databag of the provider. It is empty until the database exists.
type Offer struct {
	// Endpoints is a comma-separated list; see [Offer.Primary].
	Endpoints string `juju:"endpoints"`
	// UserSecretID names a secret that holds [Credentials]. Without it they are in the databag.
	UserSecretID string `juju:"secret-user"`
	Credentials
}

// Credentials are those of the database's user.
type Credentials struct {
	Username string `juju:"username"`
	Password string `juju:"password"`
}

// Endpoint is where a server listens: at Host and Port, or else on Socket.
type Endpoint struct {
	Host   string
	Port   int
	Socket string
}

var (
	hostName   = regexp.MustCompile(`^[\w:][\w.:-]{0,252}$`)
	socketPath = regexp.MustCompile(`^/[\w./@+-]{1,107}$`)
)

// Primary returns the first of the endpoints, each of which is host:port, [IPv6]:port or
// file:///socket. The result holds no space, quote or line break.
func (o Offer) Primary() (Endpoint, error) {
	first, _, _ := strings.Cut(o.Endpoints, ",")
	first = strings.TrimSpace(first)
	if path, isSocket := strings.CutPrefix(first, "file://"); isSocket && socketPath.MatchString(path) {
		return Endpoint{Socket: path}, nil
	}
	host, digits, err := net.SplitHostPort(first)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil || port == 0 || !hostName.MatchString(host) {
		return Endpoint{}, fmt.Errorf("the endpoint %.80q is neither host:port nor file:///socket", first)
	}
	return Endpoint{Host: host, Port: int(port)}, nil
}
