package redisid_test

import (
	"context"
	"fmt"
	"log"

	_ "github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/redisid"
)

func Example() {
	ctx := context.Background()
	a, err := allocator.Open(ctx, "mysql", "app:secret@tcp(localhost)/shop", allocator.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	defer client.Close()

	messages := redisid.New(a, client, redisid.Config{}).Sequence("message")
	fmt.Println(messages.Next(ctx))
}
