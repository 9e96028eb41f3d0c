// Command lint is golangci-lint with the project's own linter, packed, compiled in.
package main

import (
	"log"
	"runtime"

	"github.com/golangci/golangci-lint/v2/pkg/commands"

	_ "github.com/muster-hpc/muster/tools/lint/packed"
)

func main() {
	// With this version, golangci-lint keys its cache on the program itself, so a changed rule takes effect.
	build := commands.BuildInfo{Version: "(devel)", GoVersion: runtime.Version()}
	if err := commands.Execute(build); err != nil {
		log.Fatal(err)
	}
}
