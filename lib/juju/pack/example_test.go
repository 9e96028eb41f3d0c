package pack_test

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/muster-hpc/muster/lib/juju/pack"
)

func ExampleCharm() {
	archive, err := pack.Charm(context.Background(), pack.Options{Dir: "../../../examples/motd"})
	if err != nil {
		log.Fatal(err)
	}
	content, err := zip.NewReader(bytes.NewReader(archive.Data), int64(len(archive.Data)))
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range content.File {
		fmt.Println(file.Mode(), file.Name)
	}
	// Output:
	// -rw-r--r-- actions.yaml
	// -rw-r--r-- config.yaml
	// -rwxr-xr-x dispatch
	// -rw-r--r-- manifest.yaml
	// -rw-r--r-- metadata.yaml
}
