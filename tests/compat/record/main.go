// Command record makes a commit the release that later ones must stay compatible with.
//
//	go run ./tests/compat/record COMMIT
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster-hpc/muster/tests/compat"
	"github.com/muster-hpc/muster/tests/lab"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "Usage: go run ./tests/compat/record COMMIT")
		os.Exit(2)
	}
	root, err := lab.Repository()
	if err == nil {
		err = compat.Record(context.Background(), root, os.Args[1], filepath.Join(root, "tests/compat/testdata"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "record:", err)
		os.Exit(1)
	}
}
