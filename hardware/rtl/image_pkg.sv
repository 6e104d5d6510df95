// The memory image, as src/backends/fpga/image.hpp describes it. Addresses and lengths count 512-bit words.
package image_pkg;
  localparam int LANES = 16;
  // Records take turns among this many strands, and a tile keeps each output row in one strand. So
  // a row's sum is back in memory before the next record needs it.
  localparam int STRANDS = 8;
  localparam int ROW_BITS = 12;

  typedef logic [511:0] word_t;
  typedef logic [ROW_BITS-1:0] row_t;

  typedef struct packed {
    logic [31:0] words;
    logic [31:0] at;
  } span_t;

  typedef struct packed {
    logic [28:0] unused;
    logic c, b, a;
  } sides_t;

  typedef struct packed {
    logic [31:0] compute_after;
    logic [31:0] load_after;
    sides_t sides;
    span_t a, c, b, records;
    logic [31:0] next;
  } tile_t;

  typedef struct packed {
    logic fresh;
    row_t i, j, k;
    logic [31:0] value;
  } nonzero_t;

  // A burst of last + 1 words, within one 4 KiB page.
  typedef struct packed {
    logic [31:0] at;
    logic [5:0] last;
  } burst_t;

  // A unit's readers, in the order of their AXI identifiers.
  localparam int TILE_READER = 0, FACTOR_READER = 1, RECORD_READER = 2, READERS = 3;

  // What a unit is doing or waiting for.
  typedef enum logic [1:0] {
    LOADING,
    COMPUTING,
    STALLED,
    STORING
  } activity_t;
endpackage
