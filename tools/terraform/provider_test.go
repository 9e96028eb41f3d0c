package terraform_test

import (
	"context"
	"crypto/rand"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// standIn has the part of the schema of Juju's provider that the modules use. It replaces a resource for the same
// changes. It deploys nothing: the state is whatever was planned, with a new id.
type standIn struct{}

func (standIn) Metadata(_ context.Context, _ provider.MetadataRequest, to *provider.MetadataResponse) {
	to.TypeName = "juju"
}
func (standIn) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse)          {}
func (standIn) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {}
func (standIn) DataSources(context.Context) []func() datasource.DataSource                        { return nil }

func (standIn) Resources(context.Context) []func() resource.Resource {
	type attributes = map[string]schema.Attribute
	required := schema.StringAttribute{Required: true}
	optional := schema.StringAttribute{Optional: true}
	replaces := []planmodifier.String{stringplanmodifier.RequiresReplace()}
	fixed := schema.StringAttribute{Optional: true, PlanModifiers: replaces}
	id := schema.StringAttribute{Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()}}
	machine := recorded{"juju_machine", "machine_id", schema.Schema{
		Attributes: attributes{"model_uuid": fixed, "name": optional, "base": fixed, "constraints": fixed, "machine_id": id},
	}}
	application := recorded{"juju_application", "id", schema.Schema{
		Attributes: attributes{
			"id": id, "model_uuid": fixed, "name": fixed, "constraints": fixed,
			"units":    schema.Int64Attribute{Optional: true},
			"machines": schema.SetAttribute{Optional: true, ElementType: types.StringType},
			"config":   schema.MapAttribute{Optional: true, ElementType: types.StringType},
			"endpoint_bindings": schema.SetNestedAttribute{
				Optional: true, NestedObject: schema.NestedAttributeObject{Attributes: attributes{"space": required, "endpoint": optional}},
			},
		},
		Blocks: map[string]schema.Block{"local_charm": schema.ListNestedBlock{
			NestedObject: schema.NestedBlockObject{Attributes: attributes{"name": required, "path": required, "base": fixed}},
		}},
	}}
	integration := recorded{"juju_integration", "id", schema.Schema{
		Attributes: attributes{"id": id, "model_uuid": required},
		Blocks: map[string]schema.Block{"application": schema.SetNestedBlock{
			NestedObject: schema.NestedBlockObject{Attributes: attributes{"name": fixed, "endpoint": fixed}},
		}},
	}}
	return []func() resource.Resource{
		func() resource.Resource { return machine },
		func() resource.Resource { return application },
		func() resource.Resource { return integration },
	}
}

type recorded struct {
	name string
	// id names the attribute that the provider fills in.
	id     string
	schema schema.Schema
}

func (r recorded) Metadata(_ context.Context, _ resource.MetadataRequest, to *resource.MetadataResponse) {
	to.TypeName = r.name
}

func (r recorded) Schema(_ context.Context, _ resource.SchemaRequest, to *resource.SchemaResponse) {
	to.Schema = r.schema
}

func (r recorded) Create(ctx context.Context, from resource.CreateRequest, to *resource.CreateResponse) {
	to.State.Raw = from.Plan.Raw
	to.Diagnostics.Append(to.State.SetAttribute(ctx, path.Root(r.id), rand.Text())...)
}

func (recorded) Update(_ context.Context, from resource.UpdateRequest, to *resource.UpdateResponse) {
	to.State.Raw = from.Plan.Raw
}
func (recorded) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (recorded) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
