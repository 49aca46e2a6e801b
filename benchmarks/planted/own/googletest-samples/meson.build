project('samples', 'cpp')
gtest = dependency('gtest', main: true)
samples = static_library('samples', 'sample1.cc', 'sample2.cc', 'sample4.cc')
foreach name : ['sample1', 'sample2', 'sample4']
  test(name, executable(name, name + '_unittest.cc', link_with: samples, dependencies: gtest), timeout: 3)
endforeach
