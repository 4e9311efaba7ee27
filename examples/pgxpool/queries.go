package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// This file has the shape of what sqlc generates for pgx/v5 from these queries.
// In both, the ID is a parameter like any other.
//
//	-- name: CreateOrder :exec
//	INSERT INTO orders (id, customer) VALUES ($1, $2);
//
//	-- name: CreateItems :copyfrom
//	INSERT INTO items (id, order_id, product) VALUES ($1, $2, $3);

type DBTX interface {
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error)
}

type Queries struct{ db DBTX }

func New(db DBTX) *Queries { return &Queries{db} }

type CreateOrderParams struct {
	ID       int64
	Customer string
}

func (q *Queries) CreateOrder(ctx context.Context, arg CreateOrderParams) error {
	_, err := q.db.Exec(ctx, "INSERT INTO orders (id, customer) VALUES ($1, $2)", arg.ID, arg.Customer)
	return err
}

type CreateItemsParams struct {
	ID      int64
	OrderID int64
	Product string
}

func (q *Queries) CreateItems(ctx context.Context, arg []CreateItemsParams) (int64, error) {
	rows := pgx.CopyFromSlice(len(arg), func(i int) ([]any, error) { return []any{arg[i].ID, arg[i].OrderID, arg[i].Product}, nil })
	return q.db.CopyFrom(ctx, pgx.Identifier{"items"}, []string{"id", "order_id", "product"}, rows)
}
