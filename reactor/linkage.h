/* Every public header puts these two around its declarations. They give C linkage, and mark what a
 * shared object exports: the library is compiled with all else hidden. */
#ifndef OKLO_REACTOR_LINKAGE_H
#define OKLO_REACTOR_LINKAGE_H

#ifdef __cplusplus
#define OKLO_BEGIN_DECLS _Pragma("GCC visibility push(default)") extern "C" {
#define OKLO_END_DECLS                                                                             \
    }                                                                                              \
    _Pragma("GCC visibility pop")
#else
#define OKLO_BEGIN_DECLS _Pragma("GCC visibility push(default)")
#define OKLO_END_DECLS _Pragma("GCC visibility pop")
#endif

#endif
