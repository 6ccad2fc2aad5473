# The narrowest byte-aligned fields that hold the benchmarks' values.
--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    $include: [stdint.yaml]
    native-byte-order: little-endian
    clock-types:
      counter:
        $c-type: uint64_t
    data-stream-types:
      bench:
        $is-default: true
        $default-clock-type-name: counter
        $features:
          event-record:
            type-id-field-type: uint8
            timestamp-field-type: byte-packed-uint32
        event-record-types:
          begin:
            payload-field-type:
              class: structure
              members:
                - region: uint8
          end: {}
          note:
            payload-field-type:
              class: structure
              members:
                - a: byte-packed-sint32
                - b: byte-packed-sint32
