package opaque_test

import (
	"fmt"
	"log"

	"github.com/allot/allot/opaque"
)

func Example() {
	// Keep a real key with your other secrets, not in the source.
	key, err := opaque.ParseKey("2B7E151628AED2A6ABF7158809CF4F3C")
	if err != nil {
		log.Fatal(err)
	}
	orders, err := opaque.New(key, "order", opaque.Config{Digits: 12})
	if err != nil {
		log.Fatal(err)
	}
	for id := int64(1); id <= 3; id++ {
		number, _ := orders.Encode(id)
		text, _ := orders.EncodeText(id)
		back, _ := orders.DecodeText(text)
		fmt.Println(number, text, back)
	}
	// Output:
	// 222916327843 6FKDJED3 1
	// 862646762312 S3CW1YT8 2
	// 624462999610 J5JEAC1T 3
}
