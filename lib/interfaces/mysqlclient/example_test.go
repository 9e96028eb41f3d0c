package mysqlclient_test

import (
	"fmt"

	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
)

func ExampleOffer_Primary() {
	server, err := mysqlclient.Offer{Endpoints: "192.0.2.3:3306,192.0.2.4:3306"}.Primary()
	fmt.Println(server.Host, server.Port, err)
	// Output: 192.0.2.3 3306 <nil>
}
