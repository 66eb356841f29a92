package main

import (
	"flag"
	"fmt"
	"time"
)

func firstWrite() func() report {
	since := flag.Float64("since", 0, "the instant, in seconds since 1970; 0 for now")
	wait := flag.Bool("wait", false,
		`write once, print {"ready":true}, then read the instant from standard input`)

	return func() report {
		if *since == 0 {
			*since = now()
		}
		client, partitions, value := connect(), upTo(openTopic()), []byte("first")
		if *wait {
			writeToEach(client, partitions, nil, value)
			emit(report{"ready": true})
			must(fmt.Scan(since))
		}
		writeToEach(client, partitions, nil, value)
		return report{"seconds": now() - *since, "partitions": len(partitions)}
	}
}

func now() float64 {
	return float64(time.Now().UnixMicro()) / 1e6
}
