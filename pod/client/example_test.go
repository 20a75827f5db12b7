package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/job"
)

func Example() {
	ctx := context.Background()
	pod := client.New(os.Getenv("SOUK_POD_URL"), os.Getenv("SOUK_POD_TOKEN"))

	found, err := pod.Find(ctx, client.Search{Tags: []string{"text"}, MaxPriceSats: 100})
	if err != nil || len(found) == 0 {
		log.Fatal("nothing to buy: ", err)
	}
	best := found[0]
	bought, err := pod.Buy(ctx, client.Order{Address: best.Address, Input: client.Text("hello"), MaxPriceSats: &best.PriceSats})
	if err != nil {
		log.Fatal(err)
	}
	if bought.State != job.Delivered {
		log.Fatal(bought.Reason, ". ", bought.Next)
	}
	fmt.Printf("%s for %v\n", bought.Output(), bought.Amount)

	if _, err := pod.Review(ctx, bought.ID, client.Rating{Rating: 1, Comment: "Quick and right."}); err != nil {
		log.Fatal(err)
	}
	// Output: HELLO for 50 sats
}

// With a key, a program that crashed or lost its connection can simply ask again.
func ExampleClient_Buy_retry() {
	ctx := context.Background()
	pod := client.New(os.Getenv("SOUK_POD_URL"), os.Getenv("SOUK_POD_TOKEN"))
	order := client.Order{Address: os.Getenv("SERVICE"), Input: client.Text("once"), IdempotencyKey: "report-2030-01-31"}

	first, err := pod.Buy(ctx, order)
	if err != nil {
		log.Fatal(err)
	}
	again, err := pod.Buy(ctx, order)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("one job:", first.ID == again.ID)
	// Output: one job: true
}

// A purchase goes on by itself, also while it waits for the owner.
func ExampleClient_Job() {
	ctx := context.Background()
	pod := client.New(os.Getenv("SOUK_POD_URL"), os.Getenv("SOUK_POD_TOKEN"))

	bought, err := pod.Buy(ctx, client.Order{Address: os.Getenv("SERVICE"), Input: client.Text("later"), WaitSeconds: new(0)})
	for err == nil && !bought.State.IsFinal() {
		bought, err = pod.Job(ctx, bought.ID, time.Minute)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %s\n", bought.State, bought.Output())
	// Output: delivered: LATER
}
