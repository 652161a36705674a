// Http runs net/http over shared memory, between two processes that are started
// separately. It needs no launcher. The server answers with the request in capitals.
//
//	http -serve &
//	http some words
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/shmcomm/shmcomm/shm"
)

func main() {
	name := flag.String("name", "@shmcomm-example", "where to meet: a `path`, or @ and an abstract name")
	serving := flag.Bool("serve", false, "be the server")
	flag.Parse()
	log.SetFlags(0)
	if *serving {
		log.Fatal(serve(*name))
	}
	if err := ask(*name, strings.Join(flag.Args(), " ")); err != nil {
		log.Fatal(err)
	}
}

func serve(name string) error {
	listener, err := shm.Listen(name)
	if err != nil {
		return err
	}
	fmt.Println("serving at", listener.Addr())
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "%s\n", bytes.ToUpper(text))
	}))
}

func ask(name, text string) error {
	client := http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return shm.Dial(ctx, name) },
	}}
	response, err := client.Post("http://shm/", "text/plain", strings.NewReader(text))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}
