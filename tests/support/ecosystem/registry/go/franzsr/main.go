// Uses a schema registry through franz-go's sr. Arguments: the registry, the brokers, a topic.
//
// For each type of schema it reads the record in TOPIC-TYPE, and answers in TOPIC-TYPE-go. Then it
// goes through the rest of the API. It prints one JSON object of all that it was told.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

type note struct {
	Text string `avro:"text" json:"text"`
}

var (
	ctx, _ = context.WithTimeout(context.Background(), time.Minute)
	seen   = map[string]any{}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func code(err error) int {
	var refusal *sr.ResponseError
	if errors.As(err, &refusal) {
		return refusal.ErrorCode
	}
	return must(0, err)
}

func coding(schema sr.Schema) []sr.EncodingOpt {
	encode, decode := json.Marshal, json.Unmarshal
	var index []sr.EncodingOpt
	switch schema.Type {
	case sr.TypeAvro:
		parsed := avro.MustParse(schema.Schema)
		encode = func(v any) ([]byte, error) { return avro.Marshal(parsed, v) }
		decode = func(b []byte, v any) error { return avro.Unmarshal(parsed, b, v) }
	case sr.TypeProtobuf: // A StringValue has the bytes of any message of one string.
		index = append(index, sr.Index(1, 0))
		encode = func(v any) ([]byte, error) { return proto.Marshal(wrapperspb.String(v.(note).Text)) }
		decode = func(b []byte, v any) error {
			var message wrapperspb.StringValue
			err := proto.Unmarshal(b, &message)
			v.(*note).Text = message.Value
			return err
		}
	}
	return append(index, sr.EncodeFn(encode), sr.DecodeFn(decode))
}

func exchange(registry *sr.Client, brokers, topic string) string {
	kafka := must(kgo.NewClient(kgo.SeedBrokers(brokers), kgo.ConsumeTopics(topic), kgo.AllowAutoTopicCreation()))
	defer kafka.Close()
	data := kafka.PollRecords(ctx, 1).Records()[0].Value
	var serde sr.Serde
	id, _, err := serde.DecodeID(data)
	schema := must(registry.SchemaByID(ctx, must(id, err)))
	serde.Register(must(registry.CreateSchema(ctx, topic+"-go-value", schema)).ID, note{}, coding(schema)...)
	var got note
	must(0, serde.Decode(data, &got))
	answer := serde.MustEncode(note{got.Text + " and back"})
	must(0, kafka.ProduceSync(ctx, &kgo.Record{Topic: topic + "-go", Value: answer}).FirstErr())
	return got.Text
}

func administer(registry *sr.Client, name string) {
	part, whole := name+"/part", name+"/whole"
	first := must(registry.CreateSchema(ctx, part, sr.Schema{Schema: `{"type":"enum","name":"E","symbols":["A","B"]}`}))
	narrower := sr.Schema{Schema: `{"type":"enum","name":"E","symbols":["A"]}`}
	seen["compatible"] = must(registry.CheckCompatibility(ctx, part, -1, narrower)).Is
	_, err := registry.CreateSchema(ctx, part, narrower)
	seen["incompatible"] = code(err)
	set := registry.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatForward}, part)[0]
	must(0, set.Err)
	seen["level"] = registry.Compatibility(ctx, part)[0].Level.String()
	seen["second"] = must(registry.CreateSchema(ctx, part, narrower)).Version
	seen["found"] = must(registry.LookupSchema(ctx, part, first.Schema)).Version
	seen["versions"] = len(must(registry.Schemas(ctx, part)))
	references := []sr.SchemaReference{{Name: "E", Subject: part, Version: 1}}
	must(registry.CreateSchema(ctx, whole, sr.Schema{Schema: `["null","E"]`, References: references}))
	seen["referrer"] = must(registry.SchemaReferences(ctx, part, 1))[0].Subject == whole
	seen["referenced"] = code(registry.DeleteSchema(ctx, part, 1, sr.SoftDelete))
	must(0, registry.SetMode(ctx, sr.ModeReadOnly, whole)[0].Err)
	seen["mode"] = registry.Mode(ctx, whole)[0].Mode.String()
	_, err = registry.DeleteSubject(ctx, whole, sr.SoftDelete)
	seen["read only"] = code(err)
	must(0, registry.ResetMode(ctx, whole)[0].Err)
	seen["soft"] = must(registry.DeleteSubject(ctx, whole, sr.SoftDelete))
	seen["hard"] = must(registry.DeleteSubject(ctx, whole, sr.HardDelete))
	_, err = registry.SchemaByVersion(ctx, whole, 1)
	seen["gone"] = code(err)
	seen["types"] = len(must(registry.SupportedTypes(ctx)))
}

func main() {
	registry := must(sr.NewClient(sr.URLs(os.Args[1])))
	for _, kind := range []string{"AVRO", "JSON", "PROTOBUF"} {
		seen[kind] = exchange(registry, os.Args[2], os.Args[3]+"-"+kind)
	}
	administer(registry, os.Args[3])
	must(0, json.NewEncoder(os.Stdout).Encode(seen))
}
