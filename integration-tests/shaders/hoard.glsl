// These keep 300 values alive across a loop, which is more than any GPU has registers.
#define TEN(DO, n) DO(n##0) DO(n##1) DO(n##2) DO(n##3) DO(n##4) DO(n##5) DO(n##6) DO(n##7) DO(n##8) DO(n##9)
#define HUNDRED(DO, n) TEN(DO, n##0) TEN(DO, n##1) TEN(DO, n##2) TEN(DO, n##3) TEN(DO, n##4) \
    TEN(DO, n##5) TEN(DO, n##6) TEN(DO, n##7) TEN(DO, n##8) TEN(DO, n##9)
#define ALL(DO) HUNDRED(DO, v1) HUNDRED(DO, v2) HUNDRED(DO, v3)
#define START(value) uint value = word = word * word + 1u;
#define STIR(value) word = value = value * word + 1u;
