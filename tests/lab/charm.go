package lab

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"
)

// UploadAttempts is how often the upload of a charm is worth trying, with a [Respin] in between.
const UploadAttempts = 6

// Respin changes the bytes of a charm archive, and nothing in it. When its database is busy, the
// lab's Juju can store an upload under an empty id, and then refuses the same bytes for good.
func Respin(file string) error {
	reader, err := zip.OpenReader(file)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", file, err)
	}
	defer reader.Close()
	return writeZip(file, func(archive *zip.Writer) error {
		for _, entry := range reader.File {
			if err := archive.Copy(entry); err != nil {
				return err
			}
		}
		return archive.SetComment(rand.Text())
	})
}

// RespinAfter reports whether a juju command, run in dir, is worth another try. That is so if the command printed that
// an upload failed, and [Respin] has now changed the charm that it named under [Shared].
func (l *Lab) RespinAfter(printed, dir string, args []string) bool {
	if !strings.Contains(printed, "uploading charm") {
		return false
	}
	for _, arg := range args {
		file := strings.TrimPrefix(arg, "--path=")
		if !path.IsAbs(file) {
			file = path.Join(dir, file)
		}
		if path.Ext(file) != ".charm" {
			continue
		}
		if err := Respin(l.HostPath(file)); err == nil {
			return true
		}
	}
	return false
}

// writeControllerCharm writes an empty stand-in for the charm that bootstrap would download.
func writeControllerCharm(file string) error {
	return writeZip(file, func(archive *zip.Writer) error {
		for name, content := range map[string]string{
			"dispatch":      "#!/bin/sh\n",
			"metadata.yaml": "name: juju-controller\nsummary: Stands in for the controller's charm\ndescription: It does nothing.\n",
			"manifest.yaml": fmt.Sprintf("bases:\n- {name: ubuntu, channel: %q, architectures: [%s]}\n", Base, runtime.GOARCH),
			"config.yaml":   "options:\n  controller-url: {type: string}\n  identity-provider-url: {type: string}\n  is-juju: {type: boolean}\n",
		} {
			header := &zip.FileHeader{Name: name}
			header.SetMode(0o755)
			entry, err := archive.CreateHeader(header)
			if err != nil {
				return err
			}
			if _, err := entry.Write([]byte(content)); err != nil {
				return err
			}
		}
		return nil
	})
}

func writeZip(file string, fill func(*zip.Writer) error) error {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	if err := fill(archive); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return os.WriteFile(file, content.Bytes(), 0o644)
}
