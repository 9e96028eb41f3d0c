package jujuapi

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/juju/juju/api"
	"github.com/juju/juju/api/client/annotations"
	"github.com/juju/juju/api/client/application"
	"github.com/juju/juju/api/client/charms"
	apicharm "github.com/juju/juju/api/common/charm"
	"github.com/juju/juju/core/arch"
	"github.com/juju/juju/domain/deployment/charm"
	"github.com/juju/names/v6"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

// digestAnnotation is an application's annotation with the value "URL DIGEST", since neither Juju 3 nor 4 tells which
// archive a local charm came from. The URL shows whether the application has been refreshed in another way since.
const digestAnnotation = "muster-charm"

// uploadAttempts allows for Juju 4, which can lose an upload while its database is busy.
const uploadAttempts = 6

func (m *model) Charm(ctx context.Context, name string) (deployed cluster.DeployedCharm, err error) {
	err = m.call(ctx, "read the charm of "+name, func(ctx context.Context, conn api.Connection) error {
		url, origin, err := application.NewClient(conn).GetCharmURLOrigin(ctx, name)
		if err != nil {
			return err
		}
		info, err := charms.NewClient(conn).CharmInfo(ctx, url.String())
		if err != nil {
			return err
		}
		deployed = cluster.DeployedCharm{
			Architecture: cmp.Or(origin.Architecture, arch.DefaultArchitecture),
			Base:         origin.Base.OS + "@" + origin.Base.Channel.Track,
			Revision:     url.Revision,
			Tags:         info.Meta.Tags,
		}
		if info.Actions != nil {
			deployed.Actions = slices.Sorted(maps.Keys(info.Actions.ActionSpecs))
		}
		deployed.Digest, err = readDigest(ctx, conn, name, url.String())
		return err
	})
	return deployed, err
}

func readDigest(ctx context.Context, conn api.Connection, name, url string) (string, error) {
	results, err := annotations.NewClient(conn).Get(ctx, []string{names.NewApplicationTag(name).String()})
	if err != nil {
		return "", err
	}
	for _, result := range results {
		if result.Error.Error != nil {
			return "", result.Error.Error
		}
		if digest, found := strings.CutPrefix(result.Annotations[digestAnnotation], url+" "); found {
			return digest, nil
		}
	}
	return "", nil
}

func writeDigest(ctx context.Context, conn api.Connection, name, url, digest string) error {
	results, err := annotations.NewClient(conn).Set(ctx, map[string]map[string]string{
		names.NewApplicationTag(name).String(): {digestAnnotation: url + " " + digest},
	})
	for _, result := range results {
		if result.Error != nil {
			return result.Error
		}
	}
	return err
}

// SetCharm names no bindings, so a new endpoint gets the application's default space. The juju client names them,
// and Juju 4.1-beta2 then refuses each endpoint that the old charm lacks.
func (m *model) SetCharm(ctx context.Context, name string, archive []byte, digest string) error {
	return m.call(ctx, "refresh "+name, func(ctx context.Context, conn api.Connection) error {
		applications := application.NewClient(conn)
		_, origin, err := applications.GetCharmURLOrigin(ctx, name)
		if err != nil {
			return err
		}
		id, err := upload(conn, archive, origin)
		if err != nil {
			return err
		}
		if err := writeDigest(ctx, conn, name, id.URL, digest); err != nil {
			return err
		}
		return applications.SetCharm(ctx, application.SetCharmConfig{ApplicationName: name, CharmID: id})
	})
}

// upload adds a local charm to the model, for the architecture and the base of like.
func upload(conn api.Connection, archive []byte, like apicharm.Origin) (application.CharmID, error) {
	url, err := uploadOnce(conn, archive)
	for attempt := 1; err != nil && attempt < uploadAttempts; attempt++ {
		url, err = uploadOnce(conn, archive)
	}
	if err != nil {
		return application.CharmID{}, err
	}
	return application.CharmID{URL: url.String(), Origin: apicharm.Origin{
		Source: apicharm.OriginLocal, Type: "charm", Revision: &url.Revision, Architecture: like.Architecture, Base: like.Base,
	}}, nil
}

func uploadOnce(conn api.Connection, archive []byte) (*charm.URL, error) {
	file, err := os.CreateTemp("", "muster-*.charm")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	copyErr := copyWithNewComment(file, archive)
	closeErr := file.Close()
	if err := errors.Join(copyErr, closeErr); err != nil {
		return nil, err
	}
	read, err := charm.ReadCharmArchive(file.Name())
	if err != nil {
		return nil, err
	}
	uploads, err := charms.NewLocalCharmClient(conn)
	if err != nil {
		return nil, err
	}
	agent, _ := conn.ServerVersion()
	return uploads.AddLocalCharm(&charm.URL{Schema: "local", Name: read.Meta().Name}, read, false, agent)
}

// copyWithNewComment changes an archive's bytes and none of its files. Once Juju 4 has lost an upload, it refuses the same bytes.
func copyWithNewComment(to io.Writer, archive []byte) error {
	original, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	copied := zip.NewWriter(to)
	for _, file := range original.File {
		if err := copied.Copy(file); err != nil {
			return err
		}
	}
	if err := copied.SetComment(rand.Text()); err != nil {
		return err
	}
	return copied.Close()
}
