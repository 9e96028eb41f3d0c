package main

import "context"

func demo(ctx context.Context, name string, _ []string) error { return up(ctx, name, nil) }
