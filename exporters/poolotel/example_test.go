package poolotel_test

import (
	"fmt"
	"log"

	"github.com/poolwatch/poolwatch/exporters/poolotel"
)

func ExampleStart() {
	stop, err := poolotel.Start() // every pool, to the global providers
	if err != nil {
		log.Fatal(err)
	}
	defer stop()

	_, err = poolotel.Start()
	fmt.Println(err)
	// Output: poolotel: already started: one Start covers every pool, and a second would count each query twice
}
