# Bottom to top: a layer uses only layers that come before it.
dist_layer(core PUBLIC fmt::fmt PRIVATE PkgConfig::xxhash)

dist_layer(comm USES core PUBLIC Threads::Threads PRIVATE MPI::MPI_CXX)
dist_layer(collective USES core comm PRIVATE PkgConfig::hwy)

dist_layer(mdp USES core PRIVATE Eigen3::Eigen PkgConfig::hwy)

dist_layer(formats USES core comm collective mdp PRIVATE ZLIB::ZLIB PkgConfig::zip)

dist_layer(vi USES core mdp)
dist_layer(bench USES core comm collective)
